# Paddle's monitors file. `slices` is ctrprep's addition.
monitors:
  - {name: day_click_auc, method: AucCalculator, phase: JOINING, label: click, target: probs, slices: [device]}
  - {name: day_click_wuauc, method: WuAucCalculator, phase: JOINING, label: click, target: probs, uid: user_id}

# A slot schema for lines such as `1:1 4351255118977467729:2 17:301`: 300 slots of ids, and the label in slot 1.
format: feasign_slot
label: "1"
slots:
  - {name: "[1-301]"}

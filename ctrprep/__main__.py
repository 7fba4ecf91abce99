from ctrprep.cli.main import main

main()

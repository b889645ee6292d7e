from shipyard_cli.main import main

main(prog_name="shipyard")

from mwes.cli.main import main

main(prog_name="mwes")

from clickbraid.cli import main

main(prog_name="clickbraid")

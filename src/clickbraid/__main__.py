from clickbraid.cli import main

main()

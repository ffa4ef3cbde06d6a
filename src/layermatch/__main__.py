from layermatch.cli import main

main()

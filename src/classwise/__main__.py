from classwise.cli import main

main()

from featurechoice.cli import main

main()

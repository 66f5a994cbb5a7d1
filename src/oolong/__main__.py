from oolong.cli import main

main()

from flakebook.cli import main

main()

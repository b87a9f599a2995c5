from faultsearch.cli import main

main()

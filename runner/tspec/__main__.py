from tspec.cli import main

main()

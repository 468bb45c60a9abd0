from geotag_workers.cli import main

main()

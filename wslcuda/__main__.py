from wslcuda.cli import main

main()

from wslcuda.command import main

main()

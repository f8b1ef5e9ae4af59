from diffbayes.cli import main

main()

from pliant._cli import main

main()

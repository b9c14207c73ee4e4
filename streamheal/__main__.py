from streamheal.cli.main import main

main()

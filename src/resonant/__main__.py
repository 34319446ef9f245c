import sys

from resonant_cli.main import main

sys.exit(main())

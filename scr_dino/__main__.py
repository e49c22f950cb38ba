from scr_dino.cli import main

raise SystemExit(main())

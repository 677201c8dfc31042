from tg_textgraph.cli import main

raise SystemExit(main())

fixtures:
- key: orders.txt
  sha256: 22dc35fc08f82c498e8b5dbb38803f7c280a15cc744e069dc997091be92fa3c1
  context: This week's notes on orders.

"""R formulas: text -> syntax tree -> terms -> evaluated variables -> `Design`."""

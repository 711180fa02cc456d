"""`make demo`: applies examples/orders to an emulator, and shows what becomes of some orders."""

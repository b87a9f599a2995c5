"""What the tests share: made-up data, toy models, and ways to run the product."""

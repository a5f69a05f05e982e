# These tests need a contact kernel, and `swittest probe` to play their cards. The simulator cannot run them.
# If the terminal asks for a PIN, it is 1234.
name: A contact terminal and the software card
defaults:
  poi_config: { emv_config: contact }
  card: contact-dda

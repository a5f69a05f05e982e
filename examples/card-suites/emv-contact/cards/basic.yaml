# A card that asks for no authentication and no CVM, and whose action codes object to nothing. Each test adds only what
# it is about.
extends: contact-sda
tags:
  82: 0C00
  # The last three entries make the terminal say what it can do.
  8C: 9F0206 9F0306 9F1A02 9505 5F2A02 9A03 9C01 9F3704 9F3303 9F3501 9F4005
  9F0D: 0000000000
  9F0E: 0000000000
  9F0F: 0000000000

# A card that asks for no authentication and no CVM, and whose action codes object to nothing. Each test adds only what
# it is about.
extends: contact-sda
tags:
  82: 0C00
  9F0D: 0000000000
  9F0E: 0000000000
  9F0F: 0000000000

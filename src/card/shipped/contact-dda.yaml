extends: contact-sda
tags:
  82: 3C00
  # An enciphered offline PIN comes first.
  8E: 00000000 00000000 4403 4103 4203 5E03 1F03
  9F49: 9F3704

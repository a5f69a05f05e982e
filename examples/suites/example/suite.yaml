# This file is optional. With no `tests` list here, the suite is every file under tests/, in order of name.
name: A shop's contactless terminal
version: 1
# Each test gets these keys, unless it has its own.
defaults:
  poi_config: { emv_config: shop }
  vcard: 4F07A0000000041010

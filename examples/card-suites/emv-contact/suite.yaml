# This suite is the swittest project's own work, from the public rules of EMV Books 1 to 4. It is not a test plan of
# EMVCo or of any card scheme, and passing it certifies nothing.
#
# `swittest probe` plays the cards. Whenever the terminal asks for a PIN, enter 1234. If it offers applications, choose
# the first. A test with a `cardholder` says otherwise.
#
# Every payment is checked against the books as a whole. A test's own expectations state only what it is about.
name: Contact EMV, from the public books
version: 2

# Declare those that your terminal has, as in `--ics online,offline,dda`. Tests that need others are left out.
capabilities:
  - online
  - offline
  - directory                # selection through the PSE
  - cardholder-selection     # the cardholder chooses or confirms the application
  - cardholder               # its adapter, or a person, does what a test's `cardholder` says
  - pin-bypass
  - sda
  - dda
  - cda
  - revocation               # it takes a list of revoked certificates
  - key-expiry               # it takes a last day for a CA key
  - plain-pin
  - enciphered-pin
  - online-pin
  - signature
  - no-cvm
  - attended
  - cash
  - cashback
  - default-tdol             # it takes a default TDOL in tag 97
  - set-capabilities         # it takes its type and capabilities from the configuration

defaults:
  poi_config: { emv_config: emv-contact }
  card: basic
  expectations: { emv: true }

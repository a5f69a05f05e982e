# This suite is the swittest project's own work. It is not a test plan of EMVCo or of any card scheme, and passing it
# certifies nothing.
#
# A test's `requirements` say what it rests on: a clause of the contactless books, as open implementations cite it, or
# that two such implementations agree. Where they disagree and no clause settles it, there is no test.
#
# `swittest probe` plays the cards. The terminal's settings are in configs/emv-contactless.yaml.
name: Contactless EMV, for Entry Point and kernels 2 and 3
version: 1

# Declare those that your terminal has, as in `--ics kernel-3,cash`. Tests that need others are left out.
capabilities:
  - kernel-2
  - kernel-3
  - cardholder               # its adapter, or a person, does what a test's `cardholder` says
  - cash
  - cashback
  - refund
  - status-check
  - extended-selection

defaults:
  poi_config: { emv_config: emv-contactless }
  expectations: { emv: true }

# The basic card, with cardholder verification.
extends: basic
tags:
  82: 1C00

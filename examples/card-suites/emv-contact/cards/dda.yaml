# The basic card, with DDA.
extends: basic
tags:
  82: 2C00
  9F49: 9F3704

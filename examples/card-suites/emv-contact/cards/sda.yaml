# The basic card, with SDA.
extends: basic
tags:
  82: 4C00

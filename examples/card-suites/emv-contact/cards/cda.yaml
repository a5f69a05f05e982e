# The basic card, with CDA.
extends: basic
tags:
  82: 0D00

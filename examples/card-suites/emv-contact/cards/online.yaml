# The basic card, but it sends every payment to the issuer.
extends: basic
decision: [ARQC, TC]

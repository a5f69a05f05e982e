extends: contact-dda
tags:
  # CDA, and DDA for a terminal without it.
  82: 3D00

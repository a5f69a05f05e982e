extends: contact-dda
tags:
  5F24: 200131

# The issuer's certificate of the shipped cards.
crs:
  issuer: { rid: A000000004, index: 7E, serial_number: 000001 }
cr_list: { name: revoked, crs: [issuer] }

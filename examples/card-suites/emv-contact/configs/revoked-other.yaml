# A certificate that no card here has.
crs:
  issuer: { rid: A000000004, index: 7E, serial_number: 000002 }
cr_list: { name: revoked-other, crs: [issuer] }

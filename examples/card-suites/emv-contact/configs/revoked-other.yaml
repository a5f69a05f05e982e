# Certificates that no card here has. Each differs from the shipped cards' in one value.
crs:
  serial-number: { rid: A000000004, index: 7E, serial_number: 000002 }
  index: { rid: A000000004, index: 7D, serial_number: 000001 }
  rid: { rid: A000000003, index: 7E, serial_number: 000001 }
cr_list: { name: revoked-other, crs: [serial-number, index, rid] }

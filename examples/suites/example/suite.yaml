# This file is optional. With no `tests` list here, the suite is every file under tests/, in order of name.
name: A shop's contactless terminal
version: 1

<?xml version="1.0"?>
<properties>
  <Suite/>
  <Edit/>
  <Properties/>
</properties>

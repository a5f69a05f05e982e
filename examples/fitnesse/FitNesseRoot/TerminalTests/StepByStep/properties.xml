<?xml version="1.0"?>
<properties>
  <Test/>
  <Edit/>
  <Properties/>
</properties>

<?xml version="1.0" encoding="UTF-8"?>
<!-- Threads and joins. This needs two benches: start the simulator with a count of 2. -->
<TestSuite name="two terminals">
  <SetParameter name="second" value="019529cd-9418-7071-8703-04a0657f524b"/>
  <SetParameter name="card" value="4F07A0000000041010"/>

  <Thread name="tap">
    <TestStep name="pay" stepDuration="30s">
      <StartPayment bench="${poi}" config="shop" amount="5.00" card="${card}"/>
      <TestAssertion field="status" equals="APPROVED"/>
    </TestStep>
  </Thread>

  <TestCase name="two terminals at once">
    <ThreadRef name="tap" asynchronous="true"/>
    <Thread name="the other till" asynchronous="true">
      <SetParameter name="poi" value="${second}"/>
      <ThreadRef name="tap"/>
    </Thread>
    <Join type="andjoin">
      <Pass/>
      <Else><Fail message="a terminal declined"/></Else>
    </Join>
  </TestCase>

  <TestCase name="one of two terminals takes the card">
    <Thread name="with an unknown card" asynchronous="true">
      <SetParameter name="card" value="4F07F0000000010203"/>
      <ThreadRef name="tap"/>
    </Thread>
    <Thread name="with a known card" asynchronous="true">
      <SetParameter name="poi" value="${second}"/>
      <ThreadRef name="tap"/>
    </Thread>
    <Join type="orjoin">
      <Success/>
      <Else><Exception message="neither terminal approved; check the configuration"/></Else>
    </Join>
  </TestCase>
</TestSuite>

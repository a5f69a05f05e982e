<?xml version="1.0" encoding="UTF-8"?>
<!-- Branches: what happens next depends on what the terminal decided. -->
<TestSuite name="fallback">
  <!-- At the top level, a parameter is a default: `swittest run` can give it another value. -->
  <SetParameter name="card" value="4F07A0000000041010"/>

  <!-- A thread at the top level is a template. It sees the parameters of the place that refers to it. -->
  <Thread name="purchase">
    <TestStep name="pay ${amount}" stepDuration="30s">
      <StartPayment config="shop" amount="${amount}" card="${card}"/>
      <TestAssertion field="status" oneOf="APPROVED, ONLINE REQUEST"/>
    </TestStep>
  </Thread>

  <TestCase name="falls back to a smaller amount">
    <SetParameter name="amount" value="600.00"/>
    <If>
      <ThreadRef name="purchase"/>
      <Then><Fail message="${amount} was accepted, above the contactless limit"/></Then>
      <Else>
        <SetParameter name="amount" value="5.00"/>
        <ThreadRef name="purchase"/>
      </Else>
    </If>
  </TestCase>

  <TestCase name="a refund has a cryptogram of its own">
    <SetParameter name="amount" value="20.00"/>
    <ThreadRef name="purchase"/>
    <SetParameter name="first" field="9F26"/>
    <TestStep name="refund" stepDelay="10ms" matchResult="false">
      <TestPrecondition field="status" equals="APPROVED"/>
      <StartPayment config="shop" amount="${amount}" card="${card}">
        <Data tag="9C" value="20"/>
      </StartPayment>
      <TestAssertion field="9F26" equals="${first}"/>
    </TestStep>
    <TestStep name="in good time">
      <TestAssertion field="9F26" present="true"/>
      <TestAssertion field="duration_ms" atMost="30000"/>
    </TestStep>
  </TestCase>
</TestSuite>

require: .description
fields:
  title: h1
  partners:
    css: .description
    mentions:
      PayPal: [Pay Pal]
      AdSense: [Ad Sense]
      Amazon Pay: [Amazon Payments]
      Stripe:
      Klarna:
      Skrill: [Moneybookers]

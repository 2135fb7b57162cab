"""Single sign-on: talking to OpenID Connect providers, and keeping what they grant."""

"""The Bayesian Interchange Format, as plain text and as XML."""

"""GP priors over rows that belong to domains. They give values; solvers do the algebra."""

"""The option that chooses among a collection's trained models."""

import click

model_option = click.option("--method", help="Use this method's model, rather than the one trained last.")

"""Stages that make rows and columns fit a method's assumptions."""

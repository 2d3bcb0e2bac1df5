"""What every layer needs: errors, limits, safe output, settings and plug-in discovery."""

format: 3
phrases:
- 'no'
- νερό
threshold: 0.75
movement: 0.12183390621793462
crop:
  height: 96
  width: 96
  scale: 1.0
  colour: false
start: false

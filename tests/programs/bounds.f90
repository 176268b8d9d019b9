! With an argument it indexes past an array; without one it only stops.
program bounds
  integer :: cells(3)
  cells(3 + command_argument_count()) = 1 ! @outside
  stop 2
end program

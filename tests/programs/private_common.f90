! Each thread has its own common block, with padding between the members.
program private_common
  implicit none
  character(len=3) :: label
  integer :: steps
  real(8) :: weights(2)
  complex :: root
  common /state/ label, steps, root, weights
  !$omp threadprivate(/state/)
  label = 'abc'; steps = 7; root = (1, 2); weights = 2.5
  print *, label, steps, root, weights ! @set
end program

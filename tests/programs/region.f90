! Shared and private variables in an OpenMP region.
program region
  use omp_lib
  implicit none
  integer :: shared, untouched, mine
  integer, allocatable :: cells(:)
  shared = 5
  untouched = 7
  cells = [1, 2, 3]
  !$omp parallel private(mine) num_threads(3)
  mine = 10 * omp_get_thread_num()
  mine = mine + shared + cells(1) ! @inside
  !$omp end parallel
end program
